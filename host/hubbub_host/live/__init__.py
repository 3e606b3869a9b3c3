"""A run on a page in the browser, as it goes or played back."""
