"""Gated attention pooling (Ilse et al. 2018) in PyTorch, trained as usual: a slide a step.

It comes in two forms. `plain` attends to the features themselves, as torchmil's ABMIL does by
default. `deep` has a layer before that, as CLAM has. This imports nothing of tiletrial.
"""

import json
import sys
import time
from pathlib import Path

import h5py
import torch
from torch import nn

EPOCHS, GATE_WIDTH, HIDDEN_WIDTH = 20, 128, 256
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class GatedAttention(nn.Module):
    def __init__(self, width, form):
        super().__init__()
        layers = nn.Linear(width, HIDDEN_WIDTH), nn.ReLU(), nn.Dropout(0.25)
        self.hidden = nn.Sequential(*layers * (form == "deep"))
        width = HIDDEN_WIDTH if form == "deep" else width
        self.gates = nn.Linear(width, 2 * GATE_WIDTH)
        self.attention, self.classifier = nn.Linear(GATE_WIDTH, 1), nn.Linear(width, 1)

    def forward(self, tiles):
        hidden = self.hidden(tiles)
        values, gates = self.gates(hidden).chunk(2, dim=1)
        attention = self.attention(values.tanh() * gates.sigmoid())[:, 0]
        return self.classifier(attention.softmax(0) @ hidden)[0], attention


def read(path):
    with h5py.File(path) as file:
        return torch.from_numpy(file["features"][()]).to(DEVICE)


def trainer(width, form):
    """A new network, and the function that takes one step on it."""
    torch.manual_seed(0)
    network = GatedAttention(width, form).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), 5e-4, weight_decay=1e-4, fused=True)

    def step(tiles, label):
        optimizer.zero_grad()
        logit, target = network(tiles)[0], torch.tensor(float(label), device=DEVICE)
        nn.functional.binary_cross_entropy_with_logits(logit, target).backward()
        optimizer.step()

    return network, step


def fitted(bags, labels, form):
    """A function from a bag to its logit and its tiles' attention, on standardised features."""
    some = torch.cat([bag[:200] for bag in bags])
    centre, deviation = some.mean(0), some.std(0) + 1e-6
    bags, (network, step) = [(bag - centre) / deviation for bag in bags], trainer(len(centre), form)
    for _ in range(EPOCHS):
        for number in torch.randperm(len(bags)):
            step(bags[number], labels[number])
    network.eval()
    return torch.no_grad()(lambda bag: network((bag - centre) / deviation))


def scores(plan_file, output):
    """Each split of the plan has `train`, a label by file, and a list of files to `test`."""
    torch.set_num_threads(1)  # These bags are too small to gain from more.
    found = {"plain": [], "deep": []}
    for split in json.loads(Path(plan_file).read_text()):
        bags, labels = [*map(read, split["train"])], [*split["train"].values()]
        for form, own in found.items():
            score = fitted(bags, labels, form)
            own += [[each.tolist() for each in score(read(path))] for path in split["test"]]
    Path(output).write_text(json.dumps(found))


def seconds_a_step(folder, steps):
    """Of the plain form, the faster one, with its reading. Prints the clock's and the CPU's."""
    files, steps = sorted(Path(folder).glob("*.h5")), int(steps)
    _, step = trainer(read(files[0]).shape[1], "plain")
    step(read(files[0]), 0)
    clock, cpu = time.perf_counter(), time.process_time()
    for number in range(steps):
        step(read(files[number % len(files)]), number % 2)
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    print(EPOCHS, (time.perf_counter() - clock) / steps, (time.process_time() - cpu) / steps)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
