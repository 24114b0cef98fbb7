"""Another package's learners, written against release 0.1.0. They must go on working unedited."""
