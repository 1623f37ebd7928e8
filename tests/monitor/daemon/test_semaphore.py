import threading
import time
from concurrent.futures import ThreadPoolExecutor

from driftkeel.monitor.daemon.semaphore import ExpiringSemaphore


def test_no_more_work_at_once_than_there_are_places():
    turns, working = ExpiringSemaphore(places=2, seconds=60), set()

    def work(number):
        with turns.take():
            working.add(number)
            time.sleep(0.002)
            seen = len(working)
            working.remove(number)
        return seen

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(work, range(40))) == 2


def test_work_that_hangs_gives_up_its_place():
    turns, served = ExpiringSemaphore(places=1, seconds=0.05), threading.Event()

    def work():
        with turns.take():
            served.set()

    with turns.take():
        threading.Thread(target=work, daemon=True).start()
        assert served.wait(60)
