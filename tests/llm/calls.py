"""Model calls through the real client, without the engine."""

from concurrent.futures import ThreadPoolExecutor

from tradingagents.agents.prompting import assemble_prompt
from tradingagents.agents.replies import Order
from tradingagents.settings import Settings


def request_reply(models, *sections, reply_type=Order, sample=0):
    prompt = assemble_prompt(["# NVDA on 2024-02-15", *sections], "trader", reply_type, Settings())
    return models.get_client("quick").request_reply("Trader", prompt, reply_type, sample)


def request_concurrently(models, samples):
    """Return the completed future of one call for each index in `samples`."""
    with ThreadPoolExecutor(len(samples)) as executor:
        return [executor.submit(request_reply, models, sample=sample) for sample in samples]
