from swiftlab.ssbench.cli import main

main()
