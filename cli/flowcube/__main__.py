from flowcube.main import run

run()
