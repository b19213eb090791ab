"""Where this package keeps its files in a workspace."""

from pathlib import Path


def state_folder(workspace: Path, name: str) -> Path:
    """Made if it is missing: an agent's folder starts empty."""
    state = workspace.absolute() / ".flowcube"
    state.mkdir(mode=0o700, exist_ok=True)
    folder = state / "p4" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
