"""An optimized PyTorch baseline that tags a table from outside the database.

Several threads each read batches through a binary cursor of their own, decode them with nvJPEG and
resize them on the GPU. The network runs channels-last in float16 under torch.compile with CUDA
graphs, and another thread writes the tags. It neither checks the files nor turns them upright.

Run as a program, this only compiles the networks, which fills the compiler's cache.
"""

import argparse
import json
import multiprocessing
import threading
import warnings
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import timm
import torch
from gpu.samples import HAS_GPU, NAMES
from torch import nn
from torch._inductor import config as inductor_config
from torchvision.io import ImageReadMode, decode_jpeg

NETWORKS = {"convnext-tiny": "convnext_tiny", "siglip-base": "vit_base_patch16_siglip_224"}
DEVICE, DTYPE, BATCH_SIZE = ("cuda", torch.half, 128) if HAS_GPU else ("cpu", torch.float, 2)
READER_COUNT = 4
WRITE_TAGS = """UPDATE {} t SET tags = r.tags::labelvec
                FROM unnest(%b::int[], %b::text[]) AS r(id, tags) WHERE t.id = r.id"""

warnings.filterwarnings("ignore", "The given buffer is not writable")
warnings.filterwarnings("ignore", module="torch._inductor")
inductor_config.autotune_num_choices_displayed = 0
inductor_config.max_autotune_report_choices_stats = False
# Without the process pool, autotuning compiles its candidates on threads. The kernels are the same.
inductor_config.compile_threads = 1


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", default="max-autotune", help="of torch.compile")
    parser.add_argument("--no-peer", action="store_true", help="time pg_annotate alone")
    return parser.parse_args()


class Network(nn.Module):
    """Has random weights, which do not affect its speed."""

    def __init__(self, backbone):
        super().__init__()
        self.body = timm.create_model(NETWORKS[backbone], num_classes=len(NAMES))
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, images):
        x = (images.clamp(0, 255) - self.mean) / self.std
        return self.body(x.contiguous(memory_format=torch.channels_last)).float().softmax(1)


class Peer:
    def __init__(self, backbone, mode):
        torch.backends.cudnn.benchmark = True
        network = Network(backbone).eval().to(DEVICE, DTYPE, memory_format=torch.channels_last)
        self.network = torch.compile(network, mode=mode, dynamic=False, disable=not HAS_GPU)
        self.readers = ThreadPoolExecutor(READER_COUNT)
        self.writer = ThreadPoolExecutor(1)
        self.local = threading.local()
        self.images = torch.zeros(BATCH_SIZE, 3, 224, 224, device=DEVICE, dtype=DTYPE)
        for _ in range(3 if HAS_GPU else 0):  # It compiles, warms up, and captures its graph.
            self.run_network(self.images).cpu()

    @torch.inference_mode()
    def run_network(self, images):
        self.images[: len(images)] = images
        return self.network(self.images)[: len(images)].clone()

    def get_connection(self, server):
        if not hasattr(self.local, "db"):
            self.local.db, self.local.stream = server.connect(), torch.Stream(DEVICE)
        return self.local.db

    @torch.inference_mode()
    def read_batch(self, server, table, first, count):
        query = f"SELECT id, image FROM {table} WHERE id >= %s AND id < %s"
        cursor = self.get_connection(server).execute(query, [first, first + count], binary=True)
        keys, files = zip(*cursor.fetchall(), strict=True)
        files = [torch.frombuffer(file, dtype=torch.uint8) for file in files]
        with self.local.stream:
            images = torch.cat(
                [
                    nn.functional.interpolate(
                        image[None].to(DTYPE), 224, mode="bicubic", antialias=True
                    )
                    for image in decode_jpeg(files, ImageReadMode.RGB, DEVICE)
                ]
            )
        self.local.stream.synchronize()
        return list(keys), images

    def write_tags(self, server, table, keys, scores):
        best_scores, labels = (values.tolist() for values in scores.cpu().max(1))
        tags = [json.dumps({NAMES[i]: p}) for i, p in zip(labels, best_scores, strict=True)]
        self.get_connection(server).execute(WRITE_TAGS.format(table), [keys, tags])

    def tag_table(self, server, table, row_count, rows_per_read=BATCH_SIZE):
        """Returns when the last tags are committed."""
        batches = deque(
            self.readers.submit(self.read_batch, server, table, first, rows_per_read)
            for first in range(0, row_count, rows_per_read)
        )
        writes = []
        while batches:
            keys, images = batches.popleft().result()
            scores = self.run_network(images)
            # The tuple keeps a reader's stream from reusing memory that this one still reads.
            writes.append(
                (self.writer.submit(self.write_tags, server, table, keys, scores), images)
            )
        for write, _ in writes:
            write.result()


def compile_network(backbone, mode):
    Peer(backbone, mode)


if __name__ == "__main__":
    options = parse_options()
    if HAS_GPU and not options.no_peer:
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            list(pool.map(compile_network, NETWORKS, [options.mode] * len(NETWORKS)))
