"""Function sets, one TOML file each."""
