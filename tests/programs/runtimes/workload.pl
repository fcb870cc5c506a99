# die through longjmp, stack traces, callbacks from sort and regular expressions, signals, threads.
use strict;
use warnings;
no warnings 'recursion';
use threads;

sub deep {
    my ($depth, $at_bottom) = @_;
    return $at_bottom->() if $depth == 0;
    my $held = ["$depth"];
    return deep($depth - 1, $at_bottom) + length $held->[0];
}

sub frames {
    my $count = 0;
    $count++ while caller $count;
    return $count;
}

sub exceptions {
    my $sum = 0;
    for my $depth (1 .. 20) {
        eval { deep($depth, sub { my @never = sort { die [frames()] } 1, 2 }) };
        $sum += $@->[0];
    }
    return $sum;
}

sub callbacks {
    my $text = join ' ', sort { $a % 100 <=> $b % 100 or $a <=> $b } map $_ * 7919 % 1009, 1 .. 200;
    $text =~ s/(\d+)(?{ $1 + 1 })/$^R * 2/ge;
    return unpack '%32C*', $text;
}

sub signals {
    local $SIG{USR1} = sub { die "signalled\n" };
    eval { kill USR1 => $$; 1 while 1 };
    return length $@;
}

$| = 1;
for (1 .. $ARGV[0]) {
    my $thread = threads->create(\&exceptions);
    my @results = (deep(300, \&frames), exceptions(), callbacks(), $thread->join, signals());
    print "@results\n";
    last if -e 'stop';
}
