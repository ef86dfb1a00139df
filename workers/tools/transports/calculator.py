"""The transport for the built-in calculator."""

import asyncio

from workers.calculator import MathError, calculate
from workers.tools.attempt import AttemptResult
from workers.tools.transports.base import Transport
from workers.tools.transports.errors import CallRejectedError
from workers.tools.transports.prepared_call import PreparedCall


class CalculatorTransport(Transport):
    is_remote = False

    async def send_call(self, call: PreparedCall) -> AttemptResult:
        try:
            async with asyncio.timeout(call.tool.policy.timeout_s):
                return AttemptResult("ok", value=await calculate(call.arguments["expression"]))
        except MathError as error:
            raise CallRejectedError(str(error)) from None
