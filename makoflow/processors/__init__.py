"""What runs on the transactional loop: intake, workflows and outbox. None of it knows any one family."""
