from driftkeel.monitor.cli.main import main

main()
