"""`mcp`: serve the research tools to an assistant."""

from cli import options


def serve_tools(data_dir: options.DataDir = None, memory_dir: options.MemoryDir = None) -> None:
    """Serve tools to an MCP client over stdio.

    \b
    An assistant's client starts this command. See docs/mcp.md.
    Examples:
      tradingagents mcp
    """
    from tradingagents.mcp_server.server import serve_stdio

    with options.open_application(data_dir=data_dir, memory_dir=memory_dir) as application:
        serve_stdio(application)
