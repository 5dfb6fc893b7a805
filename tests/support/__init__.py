"""What the tests stand on: a scripted model, an ACP client and a throwaway home."""
