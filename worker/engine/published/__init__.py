"""The two published methods, `chi2` and `rank`, whose profiles follow from exact n-gram counts."""
