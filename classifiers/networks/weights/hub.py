"""Downloading an encoder from huggingface.co, once."""

from pathlib import Path

from classifiers.networks.weights.folder import INDEX, WEIGHT_FILES, weight_files
from tiletrial_core.errors import TiletrialError

_SETTINGS = ["config.json", "preprocessor_config.json"]
_MAX_REASON = 1000


def downloaded(name: str) -> Path:
    """A repository's folder in the hub's cache, with one form of its weights and no code."""
    from huggingface_hub import constants, snapshot_download

    constants.HF_HUB_DISABLE_TELEMETRY = True
    for offline in (True, False):
        for file in WEIGHT_FILES:
            wanted = [*_SETTINGS, file, file + INDEX, file.replace(".", "-*-of-*.")]
            try:
                found = snapshot_download(name, allow_patterns=wanted, local_files_only=offline)
            # The hub's client raises many unrelated types for the one fact that it could not fetch.
            except Exception as error:
                if offline:
                    continue
                raise _failure(name, error) from error
            if (files := weight_files(Path(found))) and all(map(Path.is_file, files)):
                return Path(found)
    raise TiletrialError(
        f"Could not download {name} from huggingface.co: found no {' or '.join(WEIGHT_FILES)} "
        "there. Check the name and the network, or give --model a folder of weights."
    )


def _failure(name: str, error: BaseException) -> TiletrialError:
    from huggingface_hub.errors import GatedRepoError

    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    # The client's own first line is only a status code. The server's says what to do.
    said = next(filter(None, (getattr(each, "server_message", None) for each in causes)), None)
    reason = said or str(error).strip().partition("\n")[0] or type(error).__name__
    reason = "".join(filter(str.isprintable, " ".join(reason.split())))[:_MAX_REASON]
    if any(isinstance(each, GatedRepoError) for each in causes):
        return TiletrialError(
            f'Could not download {name}, which is gated. The hub says: "{reason}" Ask for access '
            f"at https://huggingface.co/{name}, and then set HF_TOKEN to a token of that account."
        )
    return TiletrialError(
        f"Could not download {name} from huggingface.co ({reason}). Check the name and the "
        "network, set HF_TOKEN for a private model, or give --model a folder of weights."
    )
