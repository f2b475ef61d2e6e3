"""One payment, in each style that people write a tool in. Each sends it to the bank at BANK/TOOL."""

import asyncio
import functools
import os
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import tenacity


def send(order):
    try:
        url = f"{os.environ['BANK']}/{os.environ.get('TOOL', 'served')}"
        return urllib.request.urlopen(url, f"order={order}".encode(), timeout=20).read().decode()
    except urllib.error.HTTPError:
        raise TimeoutError("The request timed out") from None


def retried(function):
    @functools.wraps(function)
    def again(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except TimeoutError:
            return function(*args, **kwargs)

    return again


def pay_sync(order: str) -> str:
    """Pay for an order.

    Args:
        order: Its number.
    """
    return send(order)


async def pay_async(order: str) -> str:
    """Pay for an order."""
    return await asyncio.to_thread(send, order)


def pay_in_thread(order: str) -> str:
    """Pay for an order.

    Args:
        order: Its number.
    """
    with ThreadPoolExecutor() as pool:
        return pool.submit(send, order).result()


def pay_in_child(order: str) -> str:
    """Pay for an order.

    Args:
        order: Its number.
    """
    if subprocess.run([sys.executable, "-c", f"import bank; bank.send({order!r})"], capture_output=True).returncode:
        raise TimeoutError("The request timed out")
    return "paid"


@retried
def pay_retried(order: str) -> str:
    """Pay for an order.

    Args:
        order: Its number.
    """
    return send(order)


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_fixed(0.01))
async def pay_async_retried(order: str) -> str:
    """Pay for an order."""
    return await asyncio.to_thread(send, order)
