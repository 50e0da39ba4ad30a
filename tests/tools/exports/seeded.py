"""Untrained PyTorch networks that behave like trained ones."""

import torch


def settle(model, shape):
    """As they start out, most models hide their layers behind tiny scales or a fading signal."""
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            if key.endswith("layer_scale"):
                parameter.uniform_(0.2, 0.6)
            elif parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
        norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1
            norm.weight *= 0.7
            norm.bias += 0.5
        model.train()(torch.rand(4, *shape[1:]))
    return model.eval()
