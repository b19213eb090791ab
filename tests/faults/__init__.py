"""A whole deployment under steady traffic and seeded faults. docs/faults.md says what is injected and checked."""
