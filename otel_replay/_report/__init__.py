"""What people read: the terminal's pages and the HTML view."""
