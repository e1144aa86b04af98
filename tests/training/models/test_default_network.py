"""The default network's loss, against the plain way to write it."""

import pytest
import torch

from nextpick_training.models.default.network import LogSumExp


@pytest.mark.parametrize(("kind", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_log_sum_exp_is_torchs(kind, error):
    random = torch.Generator().manual_seed(0)
    logits = 4 * torch.randn((3, 5, 700), generator=random)
    logits[:, :, ::3] -= 1e4
    logits[0, 0] -= 1e4
    logits, weights = logits.to(kind).requires_grad_(), torch.rand((3, 5, 1), generator=random)
    ours, theirs = (
        (sums, *torch.autograd.grad(sums, logits, weights))
        for sums in (LogSumExp.apply(logits), logits.double().logsumexp(2, keepdim=True).float())
    )
    torch.testing.assert_close(ours, theirs, atol=error, rtol=1e-6)
