"""The MCP host behind `readroom chat`: a loop that lets a model read from several servers."""
