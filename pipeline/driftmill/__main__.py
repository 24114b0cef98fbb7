from driftmill.cli.main import main

main()
