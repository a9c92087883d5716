"""The job: from a table as it is to clusters that can be explained, saved and applied."""
