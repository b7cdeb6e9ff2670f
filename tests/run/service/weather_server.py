"""The MCP server that the service starts."""

import time

from mcp.server.mcpserver import MCPServer

server = MCPServer("weather")


@server.tool()
def forecast(city: str) -> str:
    """Get the weather in a city."""
    time.sleep(0.2)
    return "a monsoon"


server.run()
