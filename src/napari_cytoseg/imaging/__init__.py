"""Operations on pixels that several subjects share."""
