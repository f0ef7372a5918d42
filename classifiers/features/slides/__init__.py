"""From slides to feature files, each slide once."""
