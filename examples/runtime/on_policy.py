"""REINFORCE on a bandit under Lightning, with episodes of random length and no stale batch.

python examples/runtime/on_policy.py
"""

import lightning as L
import torch

from dplint_runtime import NoPrefetchFetcher
from dplint_runtime.lightning import NoPrefetchCallback

PAYOUTS = torch.tensor([0.2, 0.8, 0.4])


class Agent(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.zeros(len(PAYOUTS)))
        self.staleness = []

    def policy(self):
        return torch.distributions.Categorical(logits=self.logits)

    def episode(self):
        """Play with the current policy until the game ends, which nobody can foresee."""
        while True:
            arms = self.policy().sample((32,))
            yield arms, torch.bernoulli(PAYOUTS[arms]), self.global_step
            if torch.rand(()) < 0.1:
                return

    def train_dataloader(self):
        return NoPrefetchFetcher(self.episode)

    def training_step(self, batch):
        arms, rewards, made_at = batch
        self.staleness.append(self.global_step - made_at)
        return -(self.policy().log_prob(arms) * (rewards - rewards.mean())).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1.0)


def main():
    torch.manual_seed(0)
    agent = Agent()
    trainer = L.Trainer(
        max_epochs=10,
        callbacks=[NoPrefetchCallback()],
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(agent)
    print(f"updates: {trainer.global_step}")
    print(f"greatest staleness: {max(agent.staleness)}")
    print(f"favourite arm: {agent.logits.argmax()}")


if __name__ == "__main__":
    main()
