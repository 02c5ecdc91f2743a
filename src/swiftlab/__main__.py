from swiftlab.cli import main

main()
