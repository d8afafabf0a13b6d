from minimoo.cli import main

main()
