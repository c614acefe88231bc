from hoplab.cli.app import main

main()
