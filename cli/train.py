"""`train`: fit the weights of the neural policy."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cli import options
from cli.output import create_replacement_prompt, print_json, print_stdout
from cli.progress import ProgressDisplay


def train_policy(
    tickers: options.Tickers,
    start: Annotated[str, Option(metavar="DATE", help="The first decision to learn from.")],
    end: Annotated[str, Option(metavar="DATE", help="The last price that it may see.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write. Earlier weights are replaced.")],
    seed: Annotated[int, Option(metavar="N", help="The same seed and prices give the same weights.")] = 0,
    epochs: Annotated[int, Option(metavar="N", help="The most passes over the prices.")] = 15,
    force: Annotated[bool, Option("--force", help="Let --out replace a file that is not weights.")] = False,
    data_dir: options.DataDir = None,
    as_json: options.Json = False,
) -> None:
    """Train the neural policy on past prices. Needs the `neural` extra.

    \b
    Example:
      tradingagents train NVDA AMD --start 2015-01-01 --end 2022-12-31 \\
        --out agent.safetensors
      tradingagents backtest NVDA AMD --start 2023-01-01 --end 2023-12-31 \\
        --policy neural,buy-and-hold --weights agent.safetensors --every 5
    """
    from tradingagents.policies.neural import require_extra

    with options.open_application(data_dir=data_dir) as application, ProgressDisplay() as progress:
        require_extra()
        from tradingagents.services.training import train_weights

        context, confirm = application.create_context(listener=progress), create_replacement_prompt(force)
        result = train_weights(
            application, context, tickers, start, end, out, seed=seed, max_epochs=epochs, confirm=confirm
        )
    if as_json:
        print_json(result.to_json())
        return
    metadata = result.metadata
    print_stdout(
        f"Trained on {metadata.first_day} to {metadata.last_day_seen}, "
        f"holding back the days from {metadata.validation_from}."
    )
    if metadata.best_epoch:
        print_stdout(f"Kept epoch {metadata.best_epoch} of {metadata.epochs}.")
        print_stdout(f"On the days held back: loss {metadata.loss:.4f} (untrained: {metadata.untrained_loss:.4f}),")
        print_stdout(f"and a correlation of {metadata.correlation:+.3f} with the hindsight trades.")
    else:
        print_stdout("No epoch did better on those days than the untrained network, so these weights never trade.")
    print_stdout(f"Wrote {out}. Backtest it on dates after {metadata.last_day_seen}.")
