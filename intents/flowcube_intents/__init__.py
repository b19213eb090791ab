"""From YAML to layered models to jobs, and the plans that compare two versions of them."""
