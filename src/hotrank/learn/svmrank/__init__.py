"""`svmrank`: a linear ranking SVM, its solver and its file formats."""
