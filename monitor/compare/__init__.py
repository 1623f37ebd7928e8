"""Two tables judged against each other, with the checks and sentences of a stream."""
