from hotrank.cli import main

main()
