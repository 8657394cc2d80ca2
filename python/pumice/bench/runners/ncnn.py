"""ncnn's Vulkan back end. Its Python binding works on host arrays, so each step includes both copies."""

import os
import subprocess
import tempfile
from pathlib import Path

import ncnn
import pnnx
import torch

from pumice.bench.jobs.job import Call, Job, Step
from pumice.bench.options import Menu, Options
from pumice.bench.runners.runner import Runner

SOFTWARE_DEVICE_TYPE = 3


def succeed(status: int, action: str) -> None:
    if status != 0:
        raise RuntimeError(f"ncnn could not {action} (status {status})")


class Ncnn(Runner):
    def menu(self, job: Job) -> Menu:
        """Its input has one layout."""
        return {}

    def convert(self, job: Job, options: Options) -> None:
        assert isinstance(job, Call)
        self.model = Path(tempfile.mkdtemp()) / "model"
        traced = self.model.with_suffix(".pt")
        torch.jit.trace(job.function, job.inputs, check_trace=False).save(traced)
        # `pnnx.export` would also import the Python that it generates, which is invalid for a Sequential.
        shape = ",".join(map(str, job.inputs[0].shape))
        subprocess.run(
            [pnnx.EXEC_PATH, traced, f"inputshape=[{shape}]", "fp16=0"], cwd=traced.parent, check=True
        )
        self.input = ncnn.Mat(job.inputs[0].numpy(), batch_index=0).clone()

    def open(self) -> str:
        names: list[str] = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
        self.index = self.index_among(names)
        # Its default of float16 is the fastest on a GPU, but several times slower on the software driver.
        self.half = ncnn.get_gpu_info(self.index).type() != SOFTWARE_DEVICE_TYPE
        return names[self.index]

    def place(self, job: Job, options: Options) -> Step:
        self.net = ncnn.Net()
        settings = self.net.opt
        settings.use_vulkan_compute = True
        settings.use_fp16_packed = settings.use_fp16_storage = settings.use_fp16_arithmetic = self.half
        self.net.set_vulkan_device(self.index)
        succeed(self.net.load_param(os.fspath(self.model.with_suffix(".ncnn.param"))), "load the network")
        succeed(self.net.load_model(os.fspath(self.model.with_suffix(".ncnn.bin"))), "load the weights")
        return self.step

    def step(self) -> torch.Tensor:
        with self.net.create_extractor() as extractor:
            succeed(extractor.input("in0", self.input), "take the input")
            status, output = extractor.extract("out0")
        succeed(status, "run the network")
        return torch.from_numpy(output.numpy(batch_index=0))

    def precision(self) -> str:
        return "fp16" if self.half else "fp32"
