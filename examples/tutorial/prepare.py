"""Stand-ins for a lab's own files: objects, a network's checkpoints, and a recording.

python prepare.py [STEPS]
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image, ImageDraw
from torchvision.transforms import v2

N_OBJECTS, SIZE, BATCH = 8, 48, 32
MEAN, SD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
ROTATIONS = [0, 45, 90, 135, 180]


def draw_objects(rng: np.random.Generator) -> list[Image.Image]:
    """White polygons on grey, which only their shapes tell apart."""
    Path("objects").mkdir(exist_ok=True)
    images = []
    for number in range(N_OBJECTS):
        angles = np.sort(rng.uniform(0, 2 * np.pi, 9))
        radii = rng.uniform(20, 90, len(angles))
        corners = 100 + radii * np.array([np.cos(angles), np.sin(angles)])
        image = Image.new("RGB", (200, 200), (128, 128, 128))
        ImageDraw.Draw(image).polygon(corners.T.ravel().tolist(), fill="white")
        image.save(f"objects/shape{number}.png")
        images.append(image.resize((SIZE, SIZE)))
    return images


def train(images: list[Image.Image], n_steps: int) -> None:
    """A small ShuffleNet learns to name the objects while they turn, move and change size."""
    Path("checkpoints").mkdir(exist_ok=True)
    network = torchvision.models.shufflenet_v2_x0_5(num_classes=N_OBJECTS)
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3)
    vary = v2.RandomAffine(180, (0.2, 0.2), (0.4, 1.1), None, v2.InterpolationMode.BILINEAR, 128)
    prepare = v2.Compose(
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, SD)]
    )
    for step in range(1, n_steps + 1):
        labels = torch.arange(BATCH) % N_OBJECTS
        inputs = torch.stack([prepare(vary(images[label])) for label in labels])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs), labels).backward()
        optimiser.step()
        if step in (n_steps // 8, n_steps // 3, n_steps):
            torch.save(network.state_dict(), f"checkpoints/step{step}.pt")


def simulate_recording(rng: np.random.Generator) -> None:
    """Made-up responses to the rotations, as a table: one region is flat, one is invariant."""
    with Path("rois.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["region", "identity", "level", "repeat", *(f"v{n}" for n in range(100))])
        for region, kept in (("EVC (simulated)", 0.0), ("LOC (simulated)", 0.8)):
            for number in range(N_OBJECTS):
                identity = rng.normal(size=100)
                for level in ROTATIONS:
                    pattern = kept**0.5 * identity + (1 - kept) ** 0.5 * rng.normal(size=100)
                    for repeat in range(4):
                        noisy = (pattern + rng.normal(0, 0.5, 100)).round(3)
                        table.writerow([region, f"shape{number}", level, repeat, *noisy])


if __name__ == "__main__":
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    train(draw_objects(generator), int(sys.argv[1]) if sys.argv[1:] else 600)
    simulate_recording(generator)
