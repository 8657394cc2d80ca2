"""A child gets one tensor as an argument and one from a queue. Its answer is read after it has exited."""

import sys

import torch
import torch.multiprocessing

import pumice.torch  # noqa: F401


def add(addend, questions, answers):
    answers.put(questions.get(timeout=300) + addend)


if __name__ == "__main__":
    context = torch.multiprocessing.get_context(sys.argv[1])
    questions, answers = context.Queue(), context.Queue()
    child = context.Process(target=add, args=(torch.full([3], 10.0, device="pumice"), questions, answers))
    child.start()
    questions.put(torch.arange(3.0, device="pumice") * 2)
    child.join()
    answer = answers.get(timeout=10)
    print(answer.device, answer.tolist())
