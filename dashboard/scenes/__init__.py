"""What is drawn, as plain data. The page and the printed figure both draw these."""
