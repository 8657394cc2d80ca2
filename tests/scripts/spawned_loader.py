"""Written for CUDA. Its DataLoader's workers are spawned, as they are on Windows and macOS."""

import torch


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return torch.tensor(index, device="cuda").square().cpu(), torch.cuda.is_available()


if __name__ == "__main__":
    loader = torch.utils.data.DataLoader(
        Squares(), batch_size=4, num_workers=1, multiprocessing_context="spawn"
    )
    ((squares, has_cuda),) = loader
    assert squares.tolist() == [0, 1, 4, 9]
    assert has_cuda.all()
    print("right")
