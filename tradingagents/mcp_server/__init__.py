"""The MCP server, which gives an assistant the services as tools."""
