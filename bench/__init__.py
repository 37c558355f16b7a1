"""Times Tensel beside its peers. Run it with `./dev bench`."""
