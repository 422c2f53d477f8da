"""What `import hedgerow` offers to call."""
