"""What is made from a fitted model: text, pictures, the report and exports."""
