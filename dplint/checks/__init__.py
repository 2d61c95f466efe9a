"""One folder for each subject, with its facts and its fixes. None imports another."""
