"""The phone page: a public self-examination with a model of the `oralcam` recipe."""
