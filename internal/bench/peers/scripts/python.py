"""Takes a turn through the Python client for each line of session and text, and prints its summary."""

import asyncio
import sys
from contextlib import aclosing

from task_agent_client import TaskAgentService


async def main() -> None:
    async with TaskAgentService() as service:
        for line in sys.stdin:
            session_id, text = line.split(" ", 1)
            session = service.get_session(session_id)
            await session.say(text)
            async with aclosing(session.chat()) as frames:
                async for frame in frames:
                    if frame.message and frame.message.kind in ("final", "blocker"):
                        print(frame.message.text, flush=True)
                        break


asyncio.run(main())
