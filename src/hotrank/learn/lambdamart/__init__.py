"""`lambdamart`: boosted trees that start from `adjusted`."""
