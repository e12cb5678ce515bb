"""What each workflow is and what its calls take, for `makoflow workflows` and the API alike."""
