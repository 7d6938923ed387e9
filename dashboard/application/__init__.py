"""The server, and the frame that each tab puts round the pages."""
