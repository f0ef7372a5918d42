"""forms.json is from timm 1.0.32 and transformers 5.27.1, by benchmarks.models.encoder_forms."""

import json
from pathlib import Path

from safetensors.numpy import save_file

from benchmarks.models.seeded_weights import seeded_tensor

FORMS = json.loads(Path(__file__).with_name("forms.json").read_text())


def write_form(folder, name, shards=1, **config):
    form = FORMS[name]
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(form["config"] | config))
    files = [f"model-{n + 1}-of-{shards}.safetensors" for n in range(shards)]
    files = files if shards > 1 else ["model.safetensors"]
    places = {key: files[n % shards] for n, key in enumerate(form["shapes"])}
    for file in files:
        keys = [key for key in places if places[key] == file]
        save_file({key: seeded_tensor(key, form["shapes"][key]) for key in keys}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return str(folder)
