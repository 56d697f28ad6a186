"""Python as the host of a JVM. The arguments are the order of first use, and how it ends."""

import os
import sys
import time

import grace
import jpype


def say(word):
    print(word, flush=True)


def use_python():
    grace.register_hook(lambda: say("python 300"), phase=300)
    grace.register_hook(lambda: say("python 500"), phase=500)


def use_java():
    jpype.startJVM(
        "--enable-native-access=ALL-UNNAMED", classpath=os.environ["CLASSPATH"].split(":")
    )
    jpype.JClass("Actor").main(["hook java 400 -"])


order, ending = sys.argv[1:]
for use in (use_python, use_java) if order == "python-first" else (use_java, use_python):
    use()
if ending == "waits":
    grace.watch()
say("up")
if ending == "waits":
    sys.exit(grace.wait())
if ending == "sleeps":
    time.sleep(600)
