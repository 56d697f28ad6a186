.PHONY: java
java:
