"""The options that ask for outputs. Apart from them, so that the command line loads no NumPy."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

Share = Annotated[float, Field(gt=0, lt=1)]
Shares = Annotated[
    list[Share],
    Field(min_length=1, max_length=99),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]


class OutputOptions(BaseModel):
    interval: Share | None = Field(
        default=None, description="Adds `lower` and `upper`, which cover this share of rows."
    )
    quantiles: Shares | None = Field(
        default=None, description="Adds `quantiles` at these levels; 0.5 is the median."
    )
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Of two classes, answer the second when its probability is at least this.",
    )
    unusual: bool | None = Field(
        default=None, description="Adds `unusual`: whether each row is unlike the training rows."
    )

    @property
    def are_given(self) -> bool:
        return not self.__pydantic_fields_set__.isdisjoint(_NAMES)


_NAMES = frozenset(OutputOptions.model_fields)
