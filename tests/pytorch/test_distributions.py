"""`torch.distributions`, against PyTorch's CPU and SciPy."""

import numpy as np
import pytest
import torch
from scipy import special
from torch import distributions as D

from harness import on_either


def covariance(p):
    return torch.diag(p) + 0.1


OF_ONE = """Bernoulli Categorical Chi2 ContinuousBernoulli Dirichlet Exponential Geometric HalfCauchy
    HalfNormal OneHotCategorical OneHotCategoricalStraightThrough Poisson"""
OF_TWO = """Beta Cauchy FisherSnedecor Gamma Gumbel InverseGamma Kumaraswamy Laplace LogisticNormal LogNormal
    Normal Pareto StudentT Uniform VonMises Weibull"""
# Each takes three numbers between 0 and 1.
FAMILIES = {
    **{name: getattr(D, name) for name in OF_ONE.split()},
    **{name: lambda p, name=name: getattr(D, name)(p + 1, p * 4 + 2) for name in OF_TWO.split()},
    "Binomial": lambda p: D.Binomial(9, p),
    "GeneralizedPareto": lambda p: D.GeneralizedPareto(p, p + 1, p / 4),
    "Independent": lambda p: D.Independent(D.Normal(p, p), 1),
    "LKJCholesky": lambda p: D.LKJCholesky(3, p + 1),
    "LowRankMultivariateNormal": lambda p: D.LowRankMultivariateNormal(p, p[:, None], p + 1),
    "MixtureSameFamily": lambda p: D.MixtureSameFamily(D.Categorical(p), D.Normal(p, p)),
    "Multinomial": lambda p: D.Multinomial(5, p),
    "MultivariateNormal": lambda p: D.MultivariateNormal(p, covariance(p)),
    "NegativeBinomial": lambda p: D.NegativeBinomial(4, p),
    "RelaxedBernoulli": lambda p: D.RelaxedBernoulli(p[0] + 1, p),
    "RelaxedOneHotCategorical": lambda p: D.RelaxedOneHotCategorical(p[0] + 1, p),
    "TransformedDistribution": lambda p: D.TransformedDistribution(D.Normal(p, p), [D.SigmoidTransform()]),
    "Wishart": lambda p: D.Wishart(p[0] + 8, covariance(p)),
}


def test_every_family_is_listed():
    classes = {name for name in D.__all__ if isinstance(getattr(D, name), type)}
    families = {name for name in classes if issubclass(getattr(D, name), D.Distribution)}
    assert families - {"Distribution", "ExponentialFamily"} <= FAMILIES.keys()


def measures(family, sample):
    """Those that the family has."""
    found = {}
    for name, arguments in {"log_prob": [sample], "cdf": [sample], "entropy": []}.items():
        try:
            found[name] = getattr(family, name)(*arguments).detach().cpu()
        except NotImplementedError as error:
            if "Pumice" in str(error):
                raise
    return found


@on_either
@pytest.mark.parametrize("make", FAMILIES.values(), ids=FAMILIES)
def test_a_family_samples_and_measures(make, device):
    numbers = torch.tensor([0.2, 0.4, 0.7])
    placed = numbers.to(device).requires_grad_()
    family, on_cpu = make(placed), make(numbers)
    sample = family.sample([5])
    assert (sample.device, sample.shape) == (device, on_cpu.sample([5]).shape)
    torch.testing.assert_close(measures(family, sample), measures(on_cpu, sample.cpu()), rtol=1e-4, atol=1e-4)
    if family.has_rsample:
        # One sample, because on any device PyTorch cannot differentiate several of a Wishart.
        (gradient,) = torch.autograd.grad(family.rsample().asinh().flatten()[::2].sum(), placed)
        assert gradient.isfinite().all()
        assert gradient.any()


QUANTILES = np.array([1e-5, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-5])
PARAMETERS = np.array([0.02, 0.1, 0.5, 1, 1.5, 4, 9, 12, 100, 3000])


def slope(function, at):
    return (function(at * (1 + 1e-6)) - function(at * (1 - 1e-6))) / (2e-6 * at)


@on_either
def test_a_gamma_samples_gradient_is_that_of_its_quantile(device):
    shape, quantile = np.meshgrid(PARAMETERS, QUANTILES)
    x = special.gammaincinv(shape, quantile)
    expected = slope(lambda shape: special.gammaincinv(shape, quantile), shape)
    result = torch._standard_gamma_grad(*(torch.tensor(each).float().to(device) for each in (shape, x)))
    np.testing.assert_allclose(result.cpu()[x > 1e-37], expected[x > 1e-37], rtol=1e-4)


@on_either
def test_a_dirichlet_samples_gradient_is_that_of_its_quantile(device):
    alpha, beta, quantile = np.meshgrid(PARAMETERS, PARAMETERS, QUANTILES)
    x = special.betaincinv(alpha, beta, quantile)
    expected = slope(lambda alpha: special.betaincinv(alpha, beta, quantile), alpha)
    result = torch._dirichlet_grad(
        *(torch.tensor(each).float().to(device) for each in (x, alpha, alpha + beta))
    )
    # Elsewhere float32 loses the sample, or loses beta in the total.
    is_held = (x > 1e-37) & (x < 0.999) & (alpha <= 100 * beta)
    np.testing.assert_allclose((result.cpu().numpy() * (1 - x))[is_held], expected[is_held], rtol=5e-4)


@on_either
def test_complex_samples_have_independent_parts(device):
    normal, uniform = (
        torch.view_as_real(draw(20_000, dtype=torch.complex64, device=device)).cpu()
        for draw in (torch.randn, torch.rand)
    )
    torch.testing.assert_close(normal.T.cov(), torch.eye(2) / 2, rtol=0, atol=0.02)
    torch.testing.assert_close(uniform.T.cov(), torch.eye(2) / 12, rtol=0, atol=0.003)
    torch.testing.assert_close(uniform.mean(0), torch.full([2], 0.5), rtol=0, atol=0.01)
