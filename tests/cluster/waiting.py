import socket
import time


def wait_until(condition, what=None, seconds=90):
    """Return the condition's first true value. `what` may be a function, to describe a late state."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            description = what() if callable(what) else what or condition
            raise TimeoutError(f"waited {seconds} s in vain for {description}")
        time.sleep(0.05)
    return value


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports
