"""What the server has open, and what each tab is looking at. Nothing here is a widget."""
